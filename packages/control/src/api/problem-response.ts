import { STATUS_CODES } from "node:http";
import { errorCode, RowtideError } from "@rowtide/core";
import type { Problem } from "../api-types.ts";
import { SIGN_IN_WINDOW_SECONDS } from "../auth/attempts.ts";
import { Refusal } from "../problems.ts";
import { reportFault } from "../report.ts";
import type { Store } from "../store/store.ts";

/** Prisma's codes for a row that was deleted while the request used it. */
const VANISHED = ["P2003", "P2025"];

export async function toRefusal(store: Store, error: unknown): Promise<Refusal> {
  if (error instanceof Refusal) return error;
  // What a connector or the engine raises is about the user's servers and choices.
  if (error instanceof RowtideError && error.code !== "INTERNAL") {
    return new Refusal(400, error.code, error.message, error.hint);
  }
  if (VANISHED.includes(errorCode(error) ?? "")) {
    return new Refusal(409, "CONFLICT", "Another request changed the same thing.", "Read it again, then retry.");
  }
  reportFault("Answering a request", error);
  // A server that goes away shows as many different errors, some of them with no code.
  if ((await store.$queryRaw`SELECT 1`.catch(() => null)) === null) {
    return new Refusal(503, "STORE_UNAVAILABLE", "Rowtide cannot reach its own database.", "Try again shortly.");
  }
  return new Refusal(500, "INTERNAL", "Rowtide did not expect this.", "Please report it, with the server's output.");
}

/** An RFC 9457 problem. */
export function problemResponse({ status, code, message, hint, errors, place }: Refusal): Response {
  const title = STATUS_CODES[status] ?? "Error";
  const problem: Problem = { type: "about:blank", title, status, detail: message, code, hint, errors, ...place };
  const headers = new Headers({ "content-type": "application/problem+json" });
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if (status === 429) headers.set("retry-after", String(SIGN_IN_WINDOW_SECONDS));
  return new Response(JSON.stringify(problem), { status, headers });
}
