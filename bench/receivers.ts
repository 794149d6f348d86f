import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { KafkaMock } from "@rowtide/testkit";

const MOCK_PARTITIONS = [0, 1, 2, 3];

/** The mock cluster keeps only the last messages, so they can be counted but not read. */
export async function messagesIn(kafka: KafkaMock, topic: string): Promise<number> {
  const ends = await kafka.kcat(["-Q", ...MOCK_PARTITIONS.flatMap((partition) => ["-t", `${topic}:${partition}:-1`])]);
  return [...ends.matchAll(/offset (\d+)/g)].reduce((sum, [, offset]) => sum + Number(offset), 0);
}

export interface EventCounter {
  readonly url: string;
  events: number;
}

/** A webhook's endpoint that does as little as it can, since it shares the machine. */
export async function startEventCounter(): Promise<EventCounter> {
  const server = createServer(async (request, response) => {
    counter.events += (await text(request)).split(',"source":{').length - 1;
    response.writeHead(204).end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const counter = { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, events: 0 };
  return counter;
}
