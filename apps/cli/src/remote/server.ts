import type { Connection, Destination, Page, Problem, Source, View } from "@rowtide/control/api-types";
import { RowtideError, toRowtideError } from "@rowtide/core";
import { browserUrl, readEnvironment } from "../environment.ts";
import type { PlacedError } from "../project/document.ts";
import { Misuse } from "../terminal/exit-codes.ts";
import { pickConnections } from "../terminal/names.ts";

const API_ROOT = "/api/public/v1";
const PAGE_SIZE = 500;
const READ_PATIENCE_MS = 30_000;
const WHERE = "Start it with `rowtide start`, or give its address in --server or ROWTIDE_URL.";
const SIGN_IN =
  "Set ROWTIDE_API_TOKEN to a token from the server's Settings page, or to the one that it was started with.";

export interface ServerOptions {
  readonly server?: string;
}

export interface Catalog {
  readonly sources: readonly Source[];
  readonly destinations: readonly Destination[];
  readonly views: readonly View[];
  readonly connections: readonly Connection[];
}

/** The server's answer to a request that it has turned down. */
export class Refused extends RowtideError {
  readonly errors: readonly PlacedError[];

  constructor({ code, detail, hint, status, errors = [], position }: Problem) {
    super(code, detail, { hint: status === 401 ? SIGN_IN : hint, retryable: status >= 500 });
    const inSql = errors.length === 0 && position !== undefined ? [{ path: ["sql"], message: detail }] : errors;
    this.errors = inSql.map((error) => ({ ...error, position }));
  }
}

/** A running Rowtide, through its public API. */
export class Server {
  readonly url: string;
  private readonly token: string | undefined;
  private readonly signal: AbortSignal;

  constructor({ server }: ServerOptions, signal: AbortSignal) {
    const given = server?.trim() || process.env.ROWTIDE_URL?.trim();
    // An application's own DATABASE_URL or PORT, in whatever form, is no concern of a client's.
    const { ROWTIDE_API_TOKEN, ROWTIDE_HOST, PORT } = process.env;
    const environment = readEnvironment({ ROWTIDE_API_TOKEN, ...(!given && { ROWTIDE_HOST, PORT }) });
    const url = URL.parse(given ? given.replace(/^(?![a-z]+:\/\/)/i, "http://") : browserUrl(environment));
    if (!url?.protocol.startsWith("http") || url.username || url.password) {
      throw new Misuse(
        "BAD_ADDRESS",
        "The server's address is not valid.",
        "Give one like https://rowtide.example.com.",
      );
    }
    this.url = (url.origin + url.pathname).replace(/(\/api\/public\/v1)?\/*$/, "");
    this.token = environment.apiToken;
    this.signal = signal;
  }

  async call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    const headers = {
      "content-type": "application/json",
      ...(this.token && { authorization: `Bearer ${this.token}` }),
    };
    const signal =
      method === "GET" ? AbortSignal.any([this.signal, AbortSignal.timeout(READ_PATIENCE_MS)]) : this.signal;
    // A redirect would carry the passwords in a body to another place.
    const request = { method, headers, signal, body: JSON.stringify(body), redirect: "manual" } as const;
    const { status, text } = await fetch(this.url + API_ROOT + path, request)
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch((error: Error) => {
        this.signal.throwIfAborted();
        throw this.unreachable(toRowtideError(error.cause ?? error).message, true);
      });
    if (status === 204) return undefined as Answer;
    const answer = parsed(text);
    if (status === 200 && answer) return answer as Answer;
    throw answer?.code
      ? new Refused(answer)
      : this.unreachable(`something else does, with status ${status}`, status >= 500);
  }

  async list<Item>(path: string): Promise<Item[]> {
    const items: Item[] = [];
    for (;;) {
      const { data, next } = await this.call<Page<Item>>("GET", `${path}?limit=${PAGE_SIZE}&offset=${items.length}`);
      items.push(...data);
      if (!next) return items;
    }
  }

  async catalog(): Promise<Catalog> {
    // In this order, each connection's ends are among those that are listed.
    const connections = await this.list<Connection>("/connections");
    const views = await this.list<View>("/views");
    const sources = (await this.list<Source>("/sources")).filter(({ sourceType }) => sourceType !== "view");
    return { connections, views, sources, destinations: await this.list("/destinations") };
  }

  /** Those with these names or ids, or with none given, all. */
  async connections(typed: readonly string[]): Promise<Connection[]> {
    const all = await this.list<Connection>("/connections");
    return typed.length > 0 ? pickConnections(typed, all, ({ name, connectionId }) => [name, connectionId]) : all;
  }

  private unreachable(reason: string, retryable: boolean): RowtideError {
    return new RowtideError("SERVER_UNREACHABLE", `No Rowtide answers at ${this.url}: ${reason}.`, {
      hint: WHERE,
      retryable,
    });
  }
}

function parsed(text: string): Problem | null {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
