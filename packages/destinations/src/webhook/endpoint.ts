import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { connect, isIP } from "node:net";
import { connect as connectTls } from "node:tls";
import { isTlsFault, pemsOf, RowtideError, tlsReason, toRowtideError } from "@rowtide/core";
import { guardedLookup, hostOf } from "./addresses.ts";
import type { WebhookSettings } from "./settings.ts";

/** An answer's body means nothing. It is read only so that the connection can be used again. */
const LONGEST_BODY_READ = 64 * 1024;
const CHECK_MS = 8000;

type Settings = Pick<WebhookSettings, "url" | "username" | "password" | "timeout_seconds" | "tls">;

export interface Answer {
  readonly status: number;
  readonly retryAfter: string | undefined;
}

/** The receiver's URL. Node's own client is used because it follows no redirect and lets each address be judged. */
export class Endpoint {
  /** All that a message may say of it: a path or a query often holds a token. */
  readonly name: string;
  private readonly url: URL;
  private readonly settings: Settings;
  private readonly isSecure: boolean;
  private readonly agent: http.Agent;

  constructor(settings: Settings) {
    this.url = new URL(settings.url);
    this.name = this.url.origin;
    this.settings = settings;
    this.isSecure = this.url.protocol === "https:";
    const options = { keepAlive: true, lookup: guardedLookup };
    this.agent = this.isSecure ? new https.Agent({ ...options, ...pemsOf(settings.tls) }) : new http.Agent(options);
  }

  post(headers: Record<string, string>, body: Buffer, signal?: AbortSignal): Promise<Answer> {
    return this.request(
      { ...headers, "content-type": "application/json", "content-length": body.length },
      body,
      signal,
    );
  }

  get(): Promise<Answer> {
    return this.request({});
  }

  private request(headers: http.OutgoingHttpHeaders, body?: Buffer, signal?: AbortSignal): Promise<Answer> {
    const { username = "", password = "", timeout_seconds: seconds } = this.settings;
    return new Promise<Answer>((resolve, reject) => {
      let answer: Answer | undefined;
      let fault: unknown = Object.assign(new Error("the connection was closed"), { code: "ECONNRESET" });
      const request = (this.isSecure ? https : http).request(this.url, {
        method: body ? "POST" : "GET",
        agent: this.agent,
        signal,
        auth: username || password ? `${username}:${password}` : undefined,
        headers: { ...headers, "user-agent": "Rowtide" },
      });
      const isTaken = (): boolean => answer !== undefined && answer.status < 300;
      const timer = setTimeout(() => {
        if (isTaken() && !request.writableFinished) answer = undefined;
        request.destroy(this.silence(seconds));
      }, seconds * 1000);
      request.on("response", (response) => {
        answer = { status: response.statusCode!, retryAfter: response.headers["retry-after"] };
        let read = 0;
        response.on("error", () => {});
        response.on("data", (chunk: Buffer) => {
          read += chunk.length;
          if (read > LONGEST_BODY_READ) request.destroy();
        });
        // A receiver that refuses a body may never read the rest of it. One that takes it may answer before it has.
        response.on("end", () => request.writableFinished || isTaken() || request.destroy());
      });
      request.on("error", (error) => {
        fault = error;
      });
      request.on("close", () => {
        clearTimeout(timer);
        if (answer) resolve(answer);
        else reject(fault);
      });
      request.end(body);
    }).catch((error: unknown) => {
      throw this.faultOf(error);
    });
  }

  /** Connects and sends nothing, since a receiver may act on whatever it gets. */
  async reach(): Promise<void> {
    const host = hostOf(this.url);
    const options = { host, port: Number(this.url.port || (this.isSecure ? 443 : 80)), lookup: guardedLookup };
    try {
      const servername = isIP(host) ? undefined : host;
      const socket = this.isSecure
        ? connectTls({ ...options, ...pemsOf(this.settings.tls), servername })
        : connect(options);
      const timer = setTimeout(() => socket.destroy(this.silence(CHECK_MS / 1000)), CHECK_MS);
      await once(socket, this.isSecure ? "secureConnect" : "connect").finally(() => {
        clearTimeout(timer);
        socket.destroy();
      });
    } catch (error) {
      throw this.faultOf(error);
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private silence(seconds: number): RowtideError {
    return new RowtideError("WEBHOOK_TIMEOUT", `${this.name} did not answer within ${seconds} s.`, {
      hint: "Check that the receiver is up and can be reached. If it is slow, raise timeout_seconds or lower max_batch_bytes.",
      retryable: true,
    });
  }

  private faultOf(error: unknown): RowtideError {
    if (isTlsFault(error)) {
      return new RowtideError("WEBHOOK_TLS_FAILED", `TLS with ${this.name} failed: ${tlsReason(error as Error)}.`, {
        hint: "Check that this port speaks TLS and is reached by a name in its certificate. Give the CA certificate if it is a private one.",
      });
    }
    const fault = toRowtideError(error, `Connecting to ${this.name}`);
    if (fault.code === "HOST_NOT_FOUND") {
      return new RowtideError(fault.code, fault.message, { ...fault, hint: "Check the spelling of the URL's host." });
    }
    if (fault.code !== "INTERNAL") return fault;
    return new RowtideError("WEBHOOK_UNAVAILABLE", fault.message, {
      hint: "Check that the URL's port speaks HTTP.",
      retryable: true,
    });
  }
}
