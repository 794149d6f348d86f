import { type Context, Hono } from "hono";
import { z } from "zod";
import { findSession, requireSameOrigin } from "../auth/browser.ts";
import { isValidBearer } from "../auth/credentials.ts";
import { notFound, parse, Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { accessRoutes, accessTokenRoute } from "./access-routes.ts";
import { connectionRoutes } from "./connection-routes.ts";
import { endpointRoutes } from "./endpoint-routes.ts";
import { historyRoutes } from "./history-routes.ts";
import { readBody, readQuery } from "./input.ts";
import { installationRoutes } from "./installation-routes.ts";
import { jobRoutes } from "./job-routes.ts";
import { liveRoutes } from "./live-routes.ts";
import { monitoringRoutes } from "./monitoring-routes.ts";
import { openApiDocument } from "./openapi.ts";
import { problemResponse, toRefusal } from "./problem-response.ts";
import { API_ROOT, type Route, route } from "./route.ts";
import { rowRoutes } from "./row-routes.ts";
import { viewRoutes } from "./view-routes.ts";

const MAX_BODY_BYTES = 8 * 1024 * 1024;
const MAX_ANONYMOUS_BODY_BYTES = 16 * 1024;

const ROUTES: readonly Route[] = [
  ...installationRoutes,
  ...monitoringRoutes,
  ...accessRoutes,
  ...endpointRoutes,
  ...connectionRoutes,
  ...liveRoutes,
  ...historyRoutes,
  ...rowRoutes,
  ...viewRoutes,
  ...jobRoutes,
  route({
    method: "GET",
    path: "/openapi.json",
    summary: "Get this description of the API",
    response: z.record(z.string(), z.unknown()),
    handle: () => openApiDocument(ROUTES),
  }),
];

/** Airbyte's clients resolve their token URL against the server's, with results that depend on the slashes typed. */
const TOKEN_ROOTS = ["", "/v1", "/api/v1", "/api/public", `${API_ROOT}/v1`];

export function createApp(services: Services): Hono {
  const app = new Hono({ strict: false });
  app.use(async (http, next) => {
    await next();
    http.header("cache-control", "no-store");
    http.header("x-content-type-options", "nosniff");
  });
  for (const operation of ROUTES) mount(app, services, API_ROOT, operation);
  for (const operation of ROUTES.filter(({ alsoAtRoot }) => alsoAtRoot)) mount(app, services, "", operation);
  for (const root of TOKEN_ROOTS) mount(app, services, root, accessTokenRoute);
  app.use(async (http, next) => {
    // What no route has answered is refused below, but only those who are signed in learn why.
    await authorize(services, undefined, http);
    await next();
  });
  for (const path of new Set(ROUTES.map(({ path }) => path))) {
    const allowed = ROUTES.flatMap((operation) => (operation.path === path ? operation.method : [])).join(", ");
    app.all(API_ROOT + path, (http) => {
      const message = `${http.req.method} is not offered here.`;
      const response = problemResponse(new Refusal(405, "METHOD_NOT_ALLOWED", message, `Use ${allowed}.`));
      response.headers.set("allow", allowed);
      return response;
    });
  }
  app.notFound(({ req }) =>
    problemResponse(new Refusal(404, "NOT_FOUND", `The API has no ${req.path}.`, `See ${API_ROOT}/openapi.json.`)),
  );
  return app.onError(async (error) => problemResponse(await toRefusal(services.store, error)));
}

function mount(app: Hono, services: Services, root: string, operation: Route): void {
  const maxBytes = operation.access ? MAX_ANONYMOUS_BODY_BYTES : MAX_BODY_BYTES;
  app.on(operation.method, root + operation.path, async (http) => {
    const requireAuthorized = (): Promise<void> => authorize(services, operation.access, http);
    await requireAuthorized();
    const query = operation.query && parse(operation.query, readQuery(http.req));
    const body = operation.body && parse(operation.body, await readBody(http.req, maxBytes, operation.acceptsForm));
    const { workspaceId = services.workspaceId } = (body ?? {}) as { workspaceId?: string };
    if (workspaceId !== services.workspaceId) throw notFound("workspace", workspaceId);
    const result = await operation.handle({ services, body, query, http, authorizeAgain: requireAuthorized });
    if (result instanceof Response) return result;
    return operation.response ? http.json(result as object) : http.body(null, 204);
  });
}

async function authorize(services: Services, access: Route["access"], http: Context): Promise<void> {
  if (access === "anyone") return;
  if (access === "browser") return requireSameOrigin(http);
  const token = /^Bearer\s+(.+)$/i.exec(http.req.header("authorization") ?? "")?.[1];
  if (token) {
    if (await isValidBearer(services, token)) return;
  } else if (await findSession(services, http)) {
    return requireSameOrigin(http);
  }
  const message = token ? "The token is wrong, revoked or expired." : "This request is not signed in.";
  throw new Refusal(401, "UNAUTHORIZED", message, "Sign in, or send a valid token as `Authorization: Bearer <token>`.");
}
