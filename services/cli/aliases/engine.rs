mod alias;

fn main() -> std::io::Result<()> {
    alias::become_clew()
}
