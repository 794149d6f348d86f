import type { ViewCreateRequest, ViewDraftRequest } from "../api-types.ts";
import { pageOf, pageQuery } from "../schemas/common.ts";
import * as schemas from "../schemas/views.ts";
import { retryView } from "../views/catch-up.ts";
import { describeShape, describeView, describeViews } from "../views/describe.ts";
import { draftView, previewView } from "../views/drafts.ts";
import { createView, deleteView, editView, requireFit } from "../views/views.ts";
import { paged, pathId, type Route, route } from "./route.ts";

const ONE = "/views/:viewId";

/** A name has no bearing on what the SQL gives. */
function unnamed(draft: ViewDraftRequest): ViewCreateRequest {
  return { ...draft, name: "draft" };
}

export const viewRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/views",
    summary: "List views",
    query: pageQuery,
    response: pageOf(schemas.view),
    handle: (call) =>
      paged(
        call,
        async ({ skip, take }) => (await describeViews(call.services)).slice(skip, skip + take),
        (view) => view,
      ),
  }),
  route({
    method: "POST",
    path: "/views",
    summary: "Create a view, which then keeps itself current",
    body: schemas.viewCreate,
    response: schemas.view,
    handle: async ({ services, body }) => describeView(services, await createView(services, body)),
  }),
  route({
    method: "POST",
    path: "/views/check",
    summary: "Check a view without saving it, and get its columns and key",
    body: schemas.viewDraft,
    response: schemas.viewShape,
    async handle({ services, body }) {
      const { view, shape } = await draftView(services, unnamed(body), { id: body.viewId });
      await requireFit(services.store, { ...view, name: body.name?.trim() || "this view" });
      return describeShape(shape, body.primaryKey);
    },
  }),
  route({
    method: "POST",
    path: "/views/preview",
    summary: "Get the first rows of a view without saving it",
    body: schemas.viewDraft,
    response: schemas.viewPreview,
    async handle({ services, body, http }) {
      const { shape, rows, sampled } = await previewView(services, unnamed(body), http.req.raw.signal);
      return {
        ...describeShape(shape, body.primaryKey),
        rows: rows.map((row) => [...row]),
        sampled: sampled.map(({ sourceId, namespace, name }) => ({ sourceId, namespace, name })),
      };
    },
  }),
  route({
    method: "GET",
    path: ONE,
    summary: "Get a view",
    response: schemas.view,
    handle: (call) => describeView(call.services, pathId(call, "view")),
  }),
  route({
    method: "PATCH",
    path: ONE,
    summary: "Change a view, which rebuilds it and sends only the difference",
    body: schemas.viewPatch,
    response: schemas.view,
    async handle(call) {
      const id = pathId(call, "view");
      await editView(call.services, id, call.body);
      return describeView(call.services, id);
    },
  }),
  route({
    method: "DELETE",
    path: ONE,
    summary: "Delete a view, its connections, and the slots and tables that only it needs",
    handle: (call) => deleteView(call.services, pathId(call, "view")),
  }),
  route({
    method: "POST",
    path: `${ONE}/retry`,
    summary: "Try a paused view again now",
    response: schemas.view,
    async handle(call) {
      const id = pathId(call, "view");
      await retryView(call.services, id);
      return describeView(call.services, id);
    },
  }),
];
