import { type Destination, type DestinationConnector, type Finding, failedWith, passed } from "@rowtide/core";
import { eventDestination } from "../events/index.ts";
import { Endpoint } from "./endpoint.ts";
import { type WebhookSettings, webhookSettings } from "./settings.ts";
import { keysOf } from "./signature.ts";
import { WebhookSink } from "./sink.ts";

/** What Standard Webhooks asks of a secret. */
const SAFE_KEY_BYTES = 24;

export const webhookDestination: DestinationConnector<WebhookSettings> = {
  type: "webhook",
  title: "Webhook",
  description: "Signed batches of change events, posted to a URL in order.",
  definitionId: "0d6b5e0e-7a54-4c0f-9c57-3f1f0b9a6d42",
  traits: {
    reading: {
      holder: "requests to {place}",
      advice:
        "Each POST holds a batch of changes, in order. Check its `webhook-signature` header with a Standard Webhooks " +
        "library, and answer with a 2xx status. A batch may come twice.",
    },
  },
  settings: webhookSettings,
  create: (settings, { checkpoints }): Destination =>
    eventDestination({
      encoding: {
        format: settings.format,
        topicPrefix: "",
        schemas: false,
        tombstones: false,
        truncates: settings.emit_truncates,
        plainOutbox: false,
      },
      checkpoints,
      check: () => check(settings),
      open: (context) => new WebhookSink(settings, context),
    }),
};

async function check(settings: WebhookSettings): Promise<Finding[]> {
  const endpoint = new Endpoint(settings);
  const reached = await endpoint
    .reach()
    .then(() => passed("WEBHOOK_REACHED", `${endpoint.name} accepts connections.`), failedWith);
  if (keysOf(settings.secret)[0]!.length >= SAFE_KEY_BYTES) return [reached];
  const hint = "Make one with: echo whsec_$(openssl rand -base64 32)";
  return [
    reached,
    { status: "warning", code: "WEBHOOK_SECRET_SHORT", message: "The secret is short enough to be guessed.", hint },
  ];
}
