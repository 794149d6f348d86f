import { homedir } from "node:os";

/** A shell leaves the tilde alone inside quotes, and a file always does. */
export function withHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, () => homedir());
}
