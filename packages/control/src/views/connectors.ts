import { spellingOf } from "@rowtide/airbyte";
import type { Connector, Destination, DestinationConnector } from "@rowtide/core";
import { locateViews, prepareViews, type ViewShape, ViewsDatabase, viewSource } from "@rowtide/views";
import { z } from "zod";
import type { Sealed } from "../catalog/connectors.ts";
import type { Services } from "../services.ts";

/** The types of a view's source and of a feed's destination. Neither has the views database among its settings. */
export const VIEW_TYPE = "view";
export const FEED_TYPE = "feed";

export function isForViews(type: unknown): boolean {
  return [VIEW_TYPE, FEED_TYPE].includes(spellingOf(type));
}

export function viewsDatabaseOf({ config }: Services): ViewsDatabase {
  return new ViewsDatabase(locateViews(config).server);
}

/** The same, once it exists and is known to be fit. */
export async function preparedViewsDatabase(services: Services): Promise<ViewsDatabase> {
  await prepareViews(locateViews(services.config));
  return viewsDatabaseOf(services);
}

/** The source whose one stream is the view. */
export function viewEndpoint(
  { vault }: Services,
  { id, name }: { readonly id: string; readonly name: string },
  shape: ViewShape,
): Sealed & { readonly id: string; readonly name: string } {
  return { id, name, type: VIEW_TYPE, sealedSettings: vault.seal({ name, shape }) };
}

export function shapeOf({ vault }: Services, { sealedSettings }: Sealed): ViewShape {
  return (vault.open(sealedSettings) as { shape: ViewShape }).shape;
}

function feedDestination(services: Services): DestinationConnector<{ feedId: string }> {
  return {
    type: FEED_TYPE,
    title: "Views",
    description: "The mirrors that views read.",
    definitionId: "0b0e6d0c-52f4-4a55-8d5e-7c1a9f3e64b2",
    settings: z.object({ feedId: z.string() }),
    create({ feedId }) {
      const destination = viewsDatabaseOf(services).inputDestination(feedId);
      const begin: Destination["begin"] = (...parameters) =>
        preparedViewsDatabase(services).then(() => destination.begin(...parameters));
      return { ...destination, begin };
    },
  };
}

/** For the endpoints that Rowtide makes itself. `type` is a stored one: no request may choose these. */
export function viewConnectorOf(services: Services, type: string): Connector<unknown> | undefined {
  if (type === VIEW_TYPE) return viewSource(viewsDatabaseOf(services).server);
  return type === FEED_TYPE ? feedDestination(services) : undefined;
}
