import {
  AuthenticationError,
  findErrorBy,
  protocolErrors,
  protocolErrorsCodesById,
  UserError,
} from "@platformatic/kafka";
import { errorCode, isTlsFault, RowtideError, tlsReason, toRowtideError } from "@rowtide/core";
import type { ClusterSettings } from "./settings.ts";

/** Kafka's name for an error code. */
export function faultName(code: number): string {
  return protocolErrorsCodesById[code] ?? `error ${code}`;
}

/** What a broker's error code for a topic means to the user. */
export function topicFault(topic: string, code: number, user: "producer" | "consumer"): RowtideError {
  const name = faultName(code);
  if (name.endsWith("AUTHORIZATION_FAILED")) {
    const [verb, grant] = user === "producer" ? ["write to", "--producer"] : ["read", "--operation Read"];
    return new RowtideError("KAFKA_PERMISSION_DENIED", `Kafka does not let this user ${verb} the topic ${topic}.`, {
      hint: `Run: kafka-acls.sh --bootstrap-server … --add --allow-principal User:<name> ${grant} --topic ${topic}`,
    });
  }
  const { canRetry = false, message = "" } = protocolErrors[name] ?? {};
  return new RowtideError(
    canRetry ? "KAFKA_UNAVAILABLE" : "KAFKA_REFUSED",
    `Kafka answered ${name} for the topic ${topic}. ${message}`.trim(),
    {
      hint: canRetry
        ? "Check that the topic's brokers are up, with as many replicas in sync as min.insync.replicas asks."
        : `See the broker's log.${user === "producer" ? " A compacted topic takes no message without a key." : ""}`,
      retryable: canRetry,
    },
  );
}

function chainOf(error: unknown): Error[] {
  if (!(error instanceof Error)) return [];
  return [error, ...(error instanceof AggregateError ? error.errors : []).flatMap(chainOf), ...chainOf(error.cause)];
}

/** A fault in connecting to a broker, or in a request to it. */
export function connectionFault(error: unknown, where: string, { protocol }: ClusterSettings): RowtideError {
  if (error instanceof RowtideError) return error;
  const chain = chainOf(error);
  const answered = (name: string): boolean => chain.some((link) => findErrorBy(link, "apiId", name));
  const chosen = `Rowtide uses ${protocol.security_protocol}`;
  if (answered("UNSUPPORTED_SASL_MECHANISM") || answered("ILLEGAL_SASL_STATE")) {
    return new RowtideError("KAFKA_SASL_UNSUPPORTED", `${where} does not offer SASL by ${protocol.sasl_mechanism}.`, {
      hint: "Choose one of the listener's sasl.enabled.mechanisms, or a security protocol without SASL.",
    });
  }
  // The client also calls it a failed sign-in when the connection breaks during one.
  if (answered("SASL_AUTHENTICATION_FAILED") || chain.at(-1) instanceof AuthenticationError) {
    return new RowtideError("KAFKA_AUTH_FAILED", `${where} refused the sign-in of ${protocol.username}.`, {
      hint: "Check the username, the password and the SASL mechanism.",
    });
  }
  const tls = chain.find(isTlsFault);
  if (tls) {
    return new RowtideError("KAFKA_TLS_FAILED", `TLS with ${where} failed: ${tlsReason(tls)}.`, {
      hint: "Check that this port speaks TLS and is reached by a name in its certificate. Give the CA certificate if it is a private one, and a client certificate if the broker asks for one.",
    });
  }
  const system = chain.find((link) => /^E[A-Z_]+$/.test(errorCode(link) ?? ""));
  const fault = system && toRowtideError(system, `Connecting to ${where}`);
  if (fault?.code === "HOST_NOT_FOUND") {
    const hint = "Check the spelling of the bootstrap servers, and the brokers' advertised.listeners.";
    return new RowtideError(fault.code, fault.message, { ...fault, hint });
  }
  if (fault && !["CONNECTION_LOST", "INTERNAL"].includes(fault.code)) return fault;
  const reason = chain.find((link) => link instanceof UserError) ?? chain.at(-1);
  return new RowtideError("KAFKA_CONNECTION_LOST", `${where} did not answer: ${reason?.message.replace(/\.$/, "")}.`, {
    hint: `Check that a broker listens there, and which security protocol it expects. ${chosen}.`,
    retryable: true,
  });
}
