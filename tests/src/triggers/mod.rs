//! Triggers, as their providers and an administrator meet them.

mod recipe;
