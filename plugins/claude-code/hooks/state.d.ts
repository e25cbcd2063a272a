/** A run that this conversation has started or answered. */
export type ClewRun = {
  /** The MCP server's name in Claude Code. */
  server: string;
  id: string;
  /** The step that Claude was last shown. */
  attempt: string;
};

declare module "claude-code" {
  interface PluginState {
    clew: {
      runs: ClewRun[];
      /** The attempts that Claude has been sent back to, the latest first. */
      remindedOf: string[];
    };
  }
}
