//! The manual's recipe, from a labelled issue to a merge.
