import { spawnTethered } from "@rowtide/programs";
import { untilServing } from "./eventually.ts";
import { installedProgram } from "./installed.ts";
import { freePort, LOOPBACK, temporaryFolder } from "./scratch.ts";

export interface RedisServer {
  readonly url: string;
  readonly port: number;
  /** SIGKILL unless given. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** A throwaway Redis that keeps nothing on disk. Give the port of a stopped one to play a restart. */
export async function startRedis(options: { port?: number; args?: readonly string[] } = {}): Promise<RedisServer> {
  const port = options.port ?? (await freePort());
  const command = [await installedProgram("redis"), "--bind", LOOPBACK, "--port", String(port), "--save", ""];
  const server = spawnTethered([...command, ...(options.args ?? [])], { cwd: temporaryFolder(), orphanSignal: "KILL" });
  await untilServing(server, () => server.output().includes("Ready to accept connections"));
  return { url: `redis://${LOOPBACK}:${port}`, port, stop: (signal = "SIGKILL") => server.stop(signal) };
}
