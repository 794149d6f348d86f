import { type ReceiverSettings, receiverSettings } from "@rowtide/destinations";
import type { Fault } from "../api-types.ts";
import { MASK } from "../catalog/settings.ts";
import { invalidField, notFound, parse, Refusal } from "../problems.ts";
import { epochSecondsOf } from "../schemas/common.ts";
import {
  ALERT_EVENTS,
  type AlertChannel,
  type AlertChannelCreateRequest,
  type AlertChannelPatchRequest,
  type AlertEvent,
} from "../schemas/monitoring.ts";
import type { Services } from "../services.ts";
import type { Prisma } from "../store/store.ts";

export type ChannelRow = Prisma.AlertChannelModel;

const TITLES = { webhook: "Webhook", slack: "Slack", heartbeat: "Heartbeat" } as const;
const DEFAULT_HEARTBEAT_SECONDS = 60;
/** Every incident is stored once for each. */
const MOST_CHANNELS = 100;

export function receiverOf({ vault }: Services, { sealedSettings }: ChannelRow): ReceiverSettings {
  return vault.open(sealedSettings) as ReceiverSettings;
}

function requireFit(type: string, request: AlertChannelPatchRequest): void {
  if (request.secret && type !== "webhook") throw invalidField("secret", "Only for a webhook");
  if (request.events && type === "heartbeat") throw invalidField("events", "A heartbeat gets no alerts");
  if (request.intervalSeconds && type !== "heartbeat") throw invalidField("intervalSeconds", "Only for a heartbeat");
}

/** The user name and password in a URL are part of it, so a new URL is never sent the saved ones. */
function chooseReceiver({ url = MASK, secret }: AlertChannelPatchRequest, saved?: ReceiverSettings): ReceiverSettings {
  const isMasked = (value: string | undefined): boolean => value?.trim() === MASK;
  for (const [field, value] of Object.entries({ url, secret })) {
    if (isMasked(value) && !saved) throw invalidField(field, "Give the secret, not its mask");
  }
  const keepsSecret = secret === undefined || isMasked(secret);
  const key = keepsSecret ? saved?.secret : secret.trim() || undefined;
  const receiver = parse(receiverSettings, { ...(isMasked(url) ? saved : { url }), secret: key });
  if (keepsSecret && saved?.secret && new URL(saved.url).origin !== new URL(receiver.url).origin) {
    throw invalidField("secret", "The saved one is not used with another host; give it again, or an empty one");
  }
  return receiver;
}

function distinct(events: readonly AlertEvent[]): AlertEvent[] {
  return ALERT_EVENTS.filter((event) => events.includes(event));
}

export async function findChannel({ store }: Services, id: string): Promise<ChannelRow> {
  const channel = await store.alertChannel.findUnique({ where: { id } });
  if (!channel) throw notFound("channel", id);
  return channel;
}

export async function createChannel(services: Services, request: AlertChannelCreateRequest): Promise<ChannelRow> {
  const { store, vault } = services;
  const { type, name = TITLES[type], events = ALERT_EVENTS, intervalSeconds = DEFAULT_HEARTBEAT_SECONDS } = request;
  requireFit(type, request);
  const sealedSettings = vault.seal(chooseReceiver(request));
  if ((await store.alertChannel.count()) >= MOST_CHANNELS) {
    throw new Refusal(409, "TOO_MANY_CHANNELS", `There are ${MOST_CHANNELS} channels already.`, "Delete one first.");
  }
  const own = type === "heartbeat" ? { intervalSeconds } : { events: distinct(events) };
  return store.alertChannel.create({ data: { type, name, sealedSettings, ...own } });
}

export async function editChannel(
  services: Services,
  id: string,
  request: AlertChannelPatchRequest,
): Promise<ChannelRow> {
  const channel = await findChannel(services, id);
  const { type = channel.type, name, events, intervalSeconds } = request;
  if (type !== channel.type) throw invalidField("type", "It cannot be changed", "Create another channel.");
  requireFit(type, request);
  const sealedSettings = services.vault.seal(chooseReceiver(request, receiverOf(services, channel)));
  // Whoever edits it has likely mended the fault, and should not wait out the back-off.
  const dueAt = channel.failures > 0 || type === "heartbeat" ? new Date() : undefined;
  const data = { name, sealedSettings, events: events && distinct(events), intervalSeconds, dueAt };
  return services.store.alertChannel.update({ where: { id }, data });
}

export async function describeChannel(services: Services, row: ChannelRow): Promise<AlertChannel> {
  const { url, secret } = receiverOf(services, row);
  return {
    channelId: row.id,
    type: row.type as AlertChannel["type"],
    name: row.name,
    url: MASK,
    origin: new URL(url).origin,
    secret: secret && MASK,
    events: row.type === "heartbeat" ? undefined : (row.events as AlertEvent[]),
    intervalSeconds: row.intervalSeconds ?? undefined,
    createdAt: epochSecondsOf(row.createdAt),
    lastSentAt: row.lastSentAt?.toISOString() ?? null,
    lastError: row.lastError as Fault | null,
    pendingAlerts: await services.store.alert.count({ where: { channelId: row.id } }),
  };
}
