//! The gateway as it will be after the next change to the tool catalog.

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    clew_gateway::run(clew_gateway::PROGRAM.args(), clew_gateway::CATALOG_REVISION + 1).await
}
