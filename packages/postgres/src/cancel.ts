import { connect } from "node:net";
import { addAbortSignal, type Duplex } from "node:stream";
import { openTunnel } from "@rowtide/tunnel";
import { type ServerSettings, targetOf } from "./settings.ts";

const CANCEL_REQUEST_CODE = 80877102;
const REQUEST_BYTES = 16;
const TIMEOUT_MS = 2000;

/** What the server gives a session at its sign-in. The driver keeps it, and its published types leave it out. */
export interface BackendKey {
  readonly processID: number;
  readonly secretKey: number;
}

/** Asks the server, on a connection of its own, to end a session's statement. No answer comes. */
export async function requestCancel(server: ServerSettings, { processID, secretKey }: BackendKey): Promise<void> {
  const request = Buffer.alloc(REQUEST_BYTES);
  for (const [index, value] of [REQUEST_BYTES, CANCEL_REQUEST_CODE, processID, secretKey].entries()) {
    request.writeInt32BE(value, index * 4);
  }
  const target = targetOf(server);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const socket: Duplex = (await openTunnel(server.tunnel_method, target, signal)) ?? connect(target);
  addAbortSignal(signal, socket)
    .on("error", () => {})
    .end(request)
    .resume();
}
