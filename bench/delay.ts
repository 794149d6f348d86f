import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { TestDatabase } from "@rowtide/testkit";

const DELAY_MS = 20;
/** As much as a link of about 3 Gbit/s has under way. */
const WINDOW_BYTES = 8 * 1024 * 1024;

function forwardLate(from: Socket, to: Socket): void {
  let underWay = 0;
  from.on("data", (bytes: Buffer) => {
    underWay += bytes.length;
    if (underWay > WINDOW_BYTES) from.pause();
    const arrived = (): void => {
      underWay -= bytes.length;
      if (underWay <= WINDOW_BYTES) from.resume();
    };
    setTimeout(() => to.write(bytes, arrived), DELAY_MS);
  });
  from.on("error", () => {}).on("close", () => setTimeout(() => to.end(), DELAY_MS));
}

/** The database as seen through a proxy that holds everything back for 20 ms each way. Its own queries stay direct. */
export async function fromAfar(db: TestDatabase): Promise<TestDatabase> {
  const { host, port: realPort } = db.configuration;
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host, port: realPort, noDelay: true });
    forwardLate(client, server);
    forwardLate(server, client);
  });
  await once(proxy.listen(0, host).unref(), "listening");
  const { port } = proxy.address() as AddressInfo;
  return { ...db, url: db.url.replace(`:${realPort}/`, `:${port}/`), configuration: { ...db.configuration, port } };
}
