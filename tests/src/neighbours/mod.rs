//! What one tenant does within its rate limits costs no other tenant its connections, its memory or
//! its disk. These tests count. `./dev bench --flood` measures the times.

mod connections;
mod memory;
mod reading;
mod storage;
