//! What people see of hosted runs, and do about them: in the console, and with `clew`.
