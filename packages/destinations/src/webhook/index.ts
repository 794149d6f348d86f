import type { Destination, DestinationConnector } from "@rowtide/core";
import { eventDestination } from "../events/index.ts";
import { preflight } from "./preflight.ts";
import { type WebhookSettings, webhookSettings } from "./settings.ts";
import { WebhookSink } from "./sink.ts";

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
      check: () => preflight(settings),
      open: (context) => new WebhookSink(settings, context),
    }),
};
