import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { Transform } from "node:stream";
import { LOOPBACK } from "./scratch.ts";

/** Says whether a connection stops just before these bytes. */
export type Trigger = (bytes: Buffer, sender: "client" | "server") => boolean;

/** A TCP proxy that can hold back, cut or silence the connections to a server. */
export interface Gate {
  readonly port: number;
  /** Each connection made from now on stalls once the server has sent it this many bytes. */
  stallAfter(bytes: number): void;
  /** Resolves once a connection has met the trigger. That one passes nothing, not even its end, until `release`. */
  holdAt(trigger: Trigger): Promise<void>;
  /** Lets the held connection go on, and forgets a trigger that was not met. */
  release(): void;
  /** The open connections, and with `alsoNew` all later ones, pass nothing until they are cut. Gives their number. */
  silence(alsoNew?: boolean): number;
  /** Resets the open connections, or only those that were silenced. Gives their number. */
  cut(which?: "all" | "silent"): number;
  /** Resolves when the server next ends a connection. */
  serverHangsUp(): Promise<void>;
  close(): void;
}

/** One client's connection through the gate. */
class Route {
  state: "open" | "held" | "silent" = "open";
  private readonly sockets: readonly Socket[];
  private readonly waiting: (() => void)[] = [];

  constructor(client: Socket, server: Socket, inspect: (...passing: Parameters<Trigger>) => void) {
    this.sockets = [client, server];
    const forward = (from: Socket, to: Socket, sender: "client" | "server"): void => {
      const valve = new Transform({
        transform: (bytes, _encoding, pass) => {
          if (this.state === "open") inspect(bytes, sender);
          this.whenOpen(() => pass(null, bytes));
        },
        flush: (done) => this.whenOpen(done),
      });
      from.on("error", () => this.whenOpen(() => this.cut()));
      from.pipe(valve).pipe(to);
    };
    forward(client, server, "client");
    forward(server, client, "server");
  }

  get isClosed(): boolean {
    return this.sockets.every((socket) => socket.destroyed);
  }

  release(): void {
    this.state = "open";
    for (const step of this.waiting.splice(0)) step();
  }

  cut(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private whenOpen(step: () => void): void {
    if (this.state === "open") step();
    else this.waiting.push(step);
  }
}

export async function startGate(serverPort: number): Promise<Gate> {
  const routes = new Set<Route>();
  const options = { noDelay: true, allowHalfOpen: true };
  let allowance = Infinity;
  let silencesNew = false;
  let trap: { readonly trigger: Trigger; readonly spring: () => void } | undefined;
  let onHangUp = (): void => {};

  const proxy = createServer(options, (client) => {
    const server = connect({ host: LOOPBACK, port: serverPort, ...options });
    const limit = allowance;
    const route: Route = new Route(client, server, (bytes, sender) => {
      if (server.bytesRead > limit) route.state = "silent";
      else if (trap?.trigger(bytes, sender)) {
        route.state = "held";
        trap.spring();
        trap = undefined;
      }
    });
    if (silencesNew) route.state = "silent";
    routes.add(route);
    for (const event of ["end", "error"]) server.on(event, () => onHangUp());
    for (const socket of [client, server]) socket.on("close", () => route.isClosed && routes.delete(route));
    // A client that is killed in front of a stall must not leave its session open.
    if (limit < Infinity) client.on("end", () => route.cut());
  }).listen(0, LOOPBACK);
  await once(proxy, "listening");

  function cut(which: "all" | "silent" = "all"): number {
    silencesNew = false;
    const victims = [...routes].filter((route) => which === "all" || route.state === "silent");
    for (const route of victims) route.cut();
    return victims.length;
  }

  return {
    port: (proxy.address() as AddressInfo).port,
    cut,
    stallAfter(bytes: number): void {
      allowance = bytes;
    },
    holdAt: (trigger) =>
      new Promise((spring) => {
        trap = { trigger, spring };
      }),
    release(): void {
      trap = undefined;
      for (const route of routes) if (route.state === "held") route.release();
    },
    silence(alsoNew: boolean = false): number {
      silencesNew = alsoNew;
      for (const route of routes) route.state = "silent";
      return routes.size;
    },
    serverHangsUp: () =>
      new Promise((resolve) => {
        onHangUp = resolve;
      }),
    close(): void {
      proxy.close();
      cut();
    },
  };
}
