import { awaitsChanges, type CheckScope, type Finding, failedWith, passed, type Table } from "@rowtide/core";
import { preflight } from "@rowtide/kafka/client";
import { namesInWords, warning } from "../findings.ts";
import { Catalog } from "./catalog.ts";
import { missingTopic } from "./errors.ts";
import { isWrapped } from "./layout.ts";
import type { KafkaSettings } from "./settings.ts";

/** So that it answers within seconds. */
const MOST_SAMPLED_TOPICS = 25;

export function check(settings: KafkaSettings, scope?: CheckScope): Promise<Finding[]> {
  return preflight(settings, async (cluster) => {
    const catalog = new Catalog(settings, cluster);
    const existing = await catalog.list();
    const chosen = scope?.streams?.map((stream) => catalog.choice.topicOf(stream));
    const missing = (chosen ?? catalog.choice.listed).filter((topic) => !existing.includes(topic));
    const tables = await catalog.tables(
      (chosen ?? existing).filter((topic) => existing.includes(topic)).slice(0, MOST_SAMPLED_TOPICS),
    );
    const readable = tables.filter((table) => !table.captureObstacle && !awaitsChanges(table));
    // Other topics may do, unless these are chosen or all that there is.
    const status = chosen || readable.length === 0 ? "failed" : "warning";
    const findings: Finding[] = [
      ...missing.map((topic) => failedWith(missingTopic(topic))),
      ...tables.flatMap(({ captureObstacle }): Finding[] => (captureObstacle ? [{ status, ...captureObstacle }] : [])),
    ];
    if (readable.length > 0)
      findings.push(passed("KAFKA_EVENTS", `There are Debezium's events for ${namesInWords(readable)}.`));
    else if (findings.length === 0) findings.push(NO_EVENTS);
    const bare = readable.filter((table) => !isWrapped(table));
    return bare.length > 0 ? [...findings, noSchemas(bare)] : findings;
  });
}

const NO_EVENTS = warning("KAFKA_NO_EVENTS", "No topic that the settings choose holds a change event yet.", {
  hint: "Check the topic prefix, that Debezium is running, and that this user may read the topics.",
});

function noSchemas(tables: readonly Table[]): Finding {
  const message = `The events of ${namesInWords(tables)} have no schemas, so dates stay numbers, and bytes and binary decimals stay base64.`;
  return warning("KAFKA_NO_SCHEMAS", message, {
    hint: "For the tables' own types, set Debezium's key.converter.schemas.enable and value.converter.schemas.enable to true.",
  });
}
