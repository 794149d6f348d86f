import { type Finding, failedWith, passed, RowtideError } from "@rowtide/core";
import { nameOf } from "./broker.ts";
import { Cluster } from "./cluster.ts";
import type { ClusterSettings } from "./settings.ts";

const PATIENCE_MS = 12_000;

/** Connects to each broker, and then makes the checks of `more`. It creates no topic and sends no message. */
export async function preflight(
  settings: ClusterSettings,
  more?: (cluster: Cluster) => Promise<Finding[]>,
): Promise<Finding[]> {
  const done = new AbortController();
  const timer = setTimeout(() => done.abort(), PATIENCE_MS);
  const cluster = new Cluster(settings, done.signal);
  const { security_protocol: protocol, sasl_mechanism: mechanism } = settings.protocol;
  try {
    const { brokers } = await cluster.describe([]);
    const unreachable = await Promise.all(
      brokers.map((broker) =>
        cluster.node(broker.nodeId).then(
          () => [],
          (error: unknown) => advertised(nameOf(broker), error),
        ),
      ),
    );
    const findings = [passed("KAFKA_CONNECTED", `Connected to Kafka by ${protocol}.`), ...unreachable.flat()];
    if (findings.length === 1)
      findings.push(passed("KAFKA_BROKERS", `It can be reached at ${brokers.map(nameOf).join(", ")}.`));
    if (protocol === "SASL_PLAINTEXT" && mechanism === "PLAIN") {
      const hint = "Use SASL_SSL if the brokers offer it.";
      findings.push({
        status: "warning",
        code: "KAFKA_PASSWORD_IN_CLEAR",
        message: "The password is sent unencrypted.",
        hint,
      });
    }
    return more && unreachable.flat().length === 0 ? [...findings, ...(await more(cluster))] : findings;
  } catch (error) {
    return [failedWith(error)];
  } finally {
    clearTimeout(timer);
    done.abort();
  }
}

function advertised(address: string, error: unknown): Finding {
  return failedWith(
    new RowtideError(
      "KAFKA_BROKER_UNREACHABLE",
      `A broker gives its address as ${address}. ${failedWith(error).message}`,
      {
        hint: "Set that broker's advertised.listeners to an address that Rowtide can reach.",
      },
    ),
  );
}
