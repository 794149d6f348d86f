import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { LOOPBACK } from "./scratch.ts";

/** A TCP proxy that can hold back a server's answers, so that a test can catch a sync halfway. */
export interface Gate {
  readonly port: number;
  /** Each connection made from now on stalls once the server has sent it this many bytes. */
  stallAfter(bytes: number): void;
  close(): void;
}

export async function startGate(serverPort: number): Promise<Gate> {
  const sockets = new Set<Socket>();
  let allowance = Infinity;
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: LOOPBACK, port: serverPort, noDelay: true });
    const limit = allowance;
    client.pipe(server).pipe(client);
    server.on("data", () => server.bytesRead > limit && server.unpipe(client).pause());
    for (const socket of [client, server]) {
      sockets.add(socket);
      socket.on("error", () => client.destroy());
    }
    client.on("close", () => server.destroy());
  }).listen(0, LOOPBACK);
  await once(proxy, "listening");
  return {
    port: (proxy.address() as AddressInfo).port,
    stallAfter(bytes: number): void {
      allowance = bytes;
    },
    close(): void {
      proxy.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
