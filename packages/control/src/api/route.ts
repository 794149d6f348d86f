import type { Context } from "hono";
import type { z } from "zod";
import { notFound } from "../problems.ts";
import { id as idSchema, type Page, type PageQuery } from "../schemas/common.ts";
import type { Services } from "../services.ts";

export const API_ROOT = "/api/public/v1";

export interface Call<Body = unknown, Query = unknown> {
  readonly services: Services;
  readonly body: Body;
  readonly query: Query;
  readonly http: Context;
  /** For an answer that goes on: throws once the credential no longer holds. */
  authorizeAgain(): Promise<void>;
}

/** One operation. The server and the OpenAPI document are both made from these. */
export interface Route<Body = unknown, Query = unknown, Result = unknown> {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Under API_ROOT, with parameters as `:name`. */
  readonly path: string;
  readonly summary: string;
  /** Without it, a bearer token or a session is needed. `browser` needs neither, but must come from our own pages. */
  readonly access?: "anyone" | "browser";
  readonly body?: z.ZodType<Body>;
  readonly acceptsForm?: boolean;
  readonly query?: z.ZodType<Query>;
  /** Without it, the answer is 204. */
  readonly response?: z.ZodType<Result>;
  /** For an answer that is not JSON. The handler then gives a Response of its own, which `response` may describe. */
  readonly mediaType?: string;
  /** Serves it at the host's root as well, where other tools look for it. */
  readonly alsoAtRoot?: boolean;
  handle(call: Call<Body, Query>): Promise<NoInfer<Result> | Response> | NoInfer<Result> | Response;
}

/** Ties a handler's types to its schemas. */
export function route<Body, Query, Result = void>(definition: Route<Body, Query, Result>): Route {
  return definition;
}

/** The UUID in the path parameter `<what>Id`. Anything else names nothing. */
export function pathId({ http }: Call, what: string): string {
  const given = http.req.param(`${what}Id`) ?? "";
  const parsed = idSchema.safeParse(given);
  if (!parsed.success) throw notFound(what, given);
  return parsed.data;
}

type Loader<Row> = (range: { readonly skip: number; readonly take: number }) => Promise<Row[]>;

export async function pageOfRows<Row>(
  { query: { limit, offset }, http }: Call<unknown, PageQuery>,
  load: Loader<Row>,
): Promise<Page<Row>> {
  const rows = await load({ skip: offset, take: limit + 1 });
  const linkTo = (start: number): string => {
    const url = new URL(http.req.url);
    if (http.req.header("x-forwarded-proto") === "https") url.protocol = "https:";
    url.searchParams.set("limit", String(limit));
    url.searchParams.set("offset", String(start));
    return url.href;
  };
  return {
    data: rows.slice(0, limit),
    next: rows.length > limit ? linkTo(offset + limit) : null,
    previous: offset > 0 ? linkTo(Math.max(0, offset - limit)) : null,
  };
}

export async function paged<Row, Item>(
  call: Call<unknown, PageQuery>,
  load: Loader<Row>,
  describe: (row: Row) => Item | Promise<Item>,
): Promise<Page<Item>> {
  const page = await pageOfRows(call, load);
  return { ...page, data: await Promise.all(page.data.map(describe)) };
}
