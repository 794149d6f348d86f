import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders, type RequestListener, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { writeCertificates } from "./certificates.ts";
import type { Row } from "./database.ts";
import { LOOPBACK, temporaryFolder } from "./scratch.ts";

export interface WebhookRequest {
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
  /** When it came, in milliseconds since 1970. */
  readonly at: number;
}

export interface WebhookReceiver {
  /** The destination's `url` and `secret`, and with TLS its `tls`. */
  readonly configuration: Row;
  readonly port: number;
  /** Every request, whatever the answer was. */
  readonly requests: WebhookRequest[];
  /** The events of the requests that were taken, in order. */
  readonly events: Row[];
  /** Sees each signed request first. It returns true if it answers that one itself, or leaves it unanswered. */
  intercept: ((request: WebhookRequest, response: ServerResponse) => unknown) | undefined;
  stop(): Promise<void>;
}

/** An endpoint that answers 401 to whatever does not bear a Standard Webhooks signature with its secret. */
export async function startWebhookReceiver({ tls = false } = {}): Promise<WebhookReceiver> {
  const key = randomBytes(32);
  const listener: RequestListener = async (incoming, response) => {
    const body = await text(incoming).catch(() => null);
    if (body === null) return;
    const { headers } = incoming;
    const request = { url: incoming.url!, headers, body, at: Date.now() };
    receiver.requests.push(request);
    const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
    const signature = `v1,${createHmac("sha256", key).update(signed).digest("base64")}`;
    if (!String(headers["webhook-signature"]).split(" ").includes(signature)) response.writeHead(401).end();
    else if (!(await receiver.intercept?.(request, response))) {
      for (const event of JSON.parse(body).data) receiver.events.push(event);
      response.writeHead(204).end();
    }
  };
  const folder = tls ? temporaryFolder() : "";
  const ca = tls ? writeCertificates(folder) : undefined;
  const read = (name: string): Buffer => readFileSync(join(folder, name));
  const server = tls
    ? createTlsServer({ key: read("server.key"), cert: read("server.crt") }, listener)
    : createServer(listener);
  await once(server.listen(0, LOOPBACK), "listening");
  const { port } = server.address() as AddressInfo;
  const receiver: WebhookReceiver = {
    configuration: {
      url: tls ? `https://localhost:${port}/hook` : `http://${LOOPBACK}:${port}/hook`,
      secret: `whsec_${key.toString("base64")}`,
      ...(ca && { tls: { ca_certificate: ca } }),
    },
    port,
    requests: [],
    events: [],
    intercept: undefined,
    async stop() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
  return receiver;
}
