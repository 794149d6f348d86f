import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { freePort, LOOPBACK } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { carsUpTo, connectorOf, deliver, destinationOf, webhookPlace } from "./places.ts";

const idsAt = ({ receiver }) => receiver.events.map(({ key }) => key.id);
const codesOf = async (place) => (await destinationOf(place).check()).map(({ status, code }) => `${status} ${code}`);

test("batches are signed, bounded and in order, and a larger event goes alone", async () => {
  const place = await webhookPlace({ max_batch_bytes: 2000, format: "upsert" });
  const cars = carsUpTo(100, "é");
  cars[50][1] = "x".repeat(5000);
  await deliver(place, cars);
  expect(idsAt(place)).toEqual(cars.map(([id]) => id));
  const { requests, events } = place.receiver;
  const oversized = requests.filter(({ body }) => Buffer.byteLength(body) > 2000);
  expect(oversized.map(({ body }) => JSON.parse(body).data.length)).toEqual([1]);
  expect(new Set(requests.map(({ headers }) => headers["webhook-id"])).size).toBe(requests.length);
  expect(JSON.parse(requests[0].body)).toMatchObject({
    type: "rowtide.changes",
    timestamp: expect.stringMatching(/Z$/),
  });
  expect(events[0]).toEqual({
    ...{ id: expect.any(String), cursor: null, op: "r", topic: "public.cars" },
    ...{ key: { id: 1 }, value: { id: 1, name: "é" }, headers: {} },
  });
});

test("a failed batch is sent again as it was, and not before Retry-After allows", async () => {
  const place = await webhookPlace({ max_batch_bytes: 1, timeout_seconds: 1 });
  let allowedAt = Infinity;
  const answers = [
    (response) => response.destroy(),
    (response) => {
      allowedAt = Date.now() + 1000;
      return response.writeHead(429, { "Retry-After": "1" }).end();
    },
    () => "says nothing",
    (response) => response.writeHead(500).end(),
  ];
  place.receiver.intercept = (_, response) => answers.shift()?.(response);
  await deliver(place, carsUpTo(2));
  const { requests } = place.receiver;
  expect(idsAt(place)).toEqual([1, 2]);
  expect(new Set(requests.slice(0, 5).map(({ headers, body }) => headers["webhook-id"] + body)).size).toBe(1);
  // A timer may fire a millisecond early.
  expect(requests[2].at).toBeGreaterThanOrEqual(allowedAt - 5);
  expect(requests[2].headers["webhook-timestamp"] > requests[0].headers["webhook-timestamp"]).toBe(true);
});

test("a long wait is logged, and ends when the job is cancelled", async () => {
  const place = await webhookPlace();
  const job = new AbortController();
  const inAnHour = new Date(Date.now() + 3600_000).toUTCString();
  place.receiver.intercept = (_, response) => response.writeHead(503, { "Retry-After": inAnHour }).end();
  const logs = { push: (line) => job.abort(new Error(line)) };
  await expect(deliver(place, carsUpTo(1), { logs, signal: job.signal })).rejects.toThrow();
  expect(job.signal.reason.message).toMatch(/503 Service Unavailable\. Trying again in 3\d\d\d s/);
  expect(place.receiver.requests).toHaveLength(1);
});

test.each([301, 302, 307, 308])("a %i is not followed", async (status) => {
  const [place, elsewhere] = [await webhookPlace(), await webhookPlace()];
  place.receiver.intercept = (_, response) =>
    response.writeHead(status, { location: elsewhere.configuration.url }).end();
  await expect(deliver(place, carsUpTo(1))).rejects.toMatchObject({ code: "WEBHOOK_REDIRECTED", retryable: false });
  expect([place.receiver.requests.length, elsewhere.receiver.requests.length]).toEqual([1, 0]);
});

test("batches shrink to the receiver's limit, and only an event beyond it fails", async () => {
  const place = await webhookPlace();
  place.receiver.intercept = ({ body }, response) => body.length > 3000 && response.writeHead(413).end();
  await expect(deliver(place, [...carsUpTo(50), [51, "x".repeat(4000)]])).rejects.toMatchObject({
    code: "WEBHOOK_EVENT_TOO_LARGE",
    message: expect.stringContaining('{"id":51}'),
  });
  expect(idsAt(place)).toEqual(carsUpTo(50).map(([id]) => id));
});

test("an endless answer is not read to its end", async () => {
  const place = await webhookPlace();
  place.receiver.intercept = (_, response) => response.writeHead(200).write("x".repeat(200_000)) || true;
  await deliver(place, carsUpTo(1));
  expect(place.receiver.requests).toHaveLength(1);
});

test("a receiver that answers before it has read the body gets all of it", async () => {
  const bodies = [];
  const server = createServer((request, response) => {
    bodies.push(Promise.race([text(request), once(request.socket, "close")]).catch(() => null));
    response.end();
  });
  await once(server.listen(0, LOOPBACK), "listening");
  onTestFinished(() => server.close());
  const configuration = { url: `http://${LOOPBACK}:${server.address().port}`, secret: "secret", format: "upsert" };
  // More than the sockets' buffers hold.
  await deliver({ type: "webhook", configuration }, [[1, "x".repeat(16e6)]]);
  expect((await bodies[0])?.length).toBeGreaterThan(16e6);
});

test("a URL's credentials are sent, and neither they nor the secret are ever shown", async () => {
  const place = await webhookPlace();
  const secrets = (port) => ({
    url: ` http://hidden1:hidden%402@${LOOPBACK}:${port}/hidden3?t=hidden4\n`,
    secret: "hidden5",
  });
  const wrong = { ...place, configuration: secrets(place.receiver.port) };
  const error = await deliver(wrong, carsUpTo(1)).catch((error) => error);
  expect(error).toMatchObject({ code: "WEBHOOK_REJECTED", retryable: false });
  const [{ url, headers }] = place.receiver.requests;
  expect([url, headers.authorization]).toEqual(["/hidden3?t=hidden4", `Basic ${btoa("hidden1:hidden@2")}`]);

  const closed = await destinationOf({ ...place, configuration: secrets(await freePort()) }).check();
  expect(closed.map(({ code }) => code)).toEqual(["CONNECTION_REFUSED", "WEBHOOK_SECRET_SHORT"]);
  expect(inspect([error, closed, await destinationOf(wrong).check()], { depth: 9 })).not.toContain("hidden");
  expect(connectorOf("webhook").settings.parse(secrets(1234)).url).toBe(`http://${LOOPBACK}:1234/hidden3?t=hidden4`);
});

test("HTTPS verifies the receiver's certificate and name, and the check posts nothing", async () => {
  const place = await webhookPlace({}, { tls: true });
  expect(await codesOf(place)).toEqual(["passed WEBHOOK_REACHED"]);
  for (const change of [{ tls: {} }, { url: `https://${LOOPBACK}:${place.receiver.port}` }]) {
    const wrong = { ...place, configuration: { ...place.configuration, ...change } };
    expect(await codesOf(wrong)).toEqual(["failed WEBHOOK_TLS_FAILED"]);
    await expect(deliver(wrong, carsUpTo(1))).rejects.toMatchObject({ code: "WEBHOOK_TLS_FAILED" });
  }
  expect(place.receiver.requests).toEqual([]);
  await deliver(place, carsUpTo(1));
  expect(idsAt(place)).toEqual([1]);
});
