fn main() {
    // The migrations are embedded, and a macro cannot watch a folder for new files.
    println!("cargo::rerun-if-changed=../../../migrations");
    // Queries are checked against .sqlx/, whatever DATABASE_URL the builder has for other work.
    // `.cargo/config.toml` could say so too, but `cargo install --git` does not read it.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
}
