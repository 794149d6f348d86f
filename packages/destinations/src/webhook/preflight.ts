import { type Finding, failedWith, passed } from "@rowtide/core";
import { Endpoint } from "./endpoint.ts";
import type { WebhookSettings } from "./settings.ts";
import { keysOf } from "./signature.ts";

/** What Standard Webhooks asks of a secret. */
const SAFE_KEY_BYTES = 24;

export async function preflight(settings: WebhookSettings): Promise<Finding[]> {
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
