import { isDeepStrictEqual } from "node:util";
import { displayName, itemsNamed } from "@rowtide/core";
import type { ViewDefinition } from "@rowtide/views";
import type { ViewCreateRequest } from "../api-types.ts";
import type { Sealed } from "../catalog/connectors.ts";
import { findEndpoint } from "../catalog/endpoints.ts";
import { invalidField } from "../problems.ts";
import type { PlanRequest } from "../schemas/plan.ts";
import type { Services } from "../services.ts";
import { VIEW_TYPE, viewEndpoint } from "./connectors.ts";
import { draftView } from "./drafts.ts";
import { findViews, viewAmong } from "./stored.ts";

/** A source or a view as a plan would leave it, and what saving it would change. */
export interface Planned {
  readonly draft: Sealed & { readonly id: string };
  readonly fields: string[];
}

/** The inputs of `after` may be as they were typed. */
function changedFields(before: ViewDefinition, after: ViewCreateRequest | ViewDefinition): string[] {
  const hasSameInputs =
    before.inputs.length === after.inputs.length &&
    before.inputs.every((stored, index) => {
      const { sourceId, as, namespace = "", name } = after.inputs[index]!;
      const typed = displayName({ namespace, name });
      const isNamed = itemsNamed(typed, [stored], (one) => [displayName(one), one.name]).length > 0;
      return isNamed && sourceId === stored.sourceId && as === stored.as;
    });
  const same = {
    sql: before.sql === after.sql,
    primaryKey: isDeepStrictEqual(before.primaryKey ?? [], after.primaryKey ?? []),
    inputs: hasSameInputs,
  };
  return Object.entries(same).flatMap(([field, isSame]) => (isSame ? [] : field));
}

/** `readable` has the plan's sources, and the views before this one. */
export async function planView(
  services: Services,
  { id, request }: PlanRequest["views"][number],
  readable: readonly Planned[],
): Promise<Planned> {
  const { store } = services;
  const read = request.inputs.map(({ source }, index) => {
    if (readable[source]) return readable[source];
    throw invalidField(`inputs.${index}.source`, "No source or earlier view has this place");
  });
  const inputs = request.inputs.map(({ source: _place, ...input }, at) => ({ ...input, sourceId: read[at]!.draft.id }));
  const wanted = { ...request, inputs };
  const stored = id ? viewAmong(await findViews(store, { id }), id) : undefined;
  // A view that is plainly as it was needs no look at its sources, which may be down.
  const readsEditedView = read.some(({ draft, fields }) => draft.type === VIEW_TYPE && fields.length > 0);
  if (stored?.name === request.name && !readsEditedView && changedFields(stored, wanted).length === 0)
    return { draft: await findEndpoint(store, "source", stored.id), fields: [] };

  const findSource = (id: string): Planned["draft"] & { name: string } => ({
    name: "This source",
    ...read.find(({ draft }) => draft.id === id)!.draft,
  });
  const { view, shape } = await draftView(services, wanted, { id, findSource });
  return { draft: viewEndpoint(services, view, shape), fields: stored ? changedFields(stored, view) : [] };
}
