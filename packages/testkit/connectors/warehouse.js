// A stand-in for a warehouse's connector, with its tables in one JSON file. It demands what current ones do, and
// echoes only at the end of its input. With `legacy` it knows no generations, and with `fault` it misbehaves.
import assert from "node:assert";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { catalog, command, config, introduce, script, send } from "./call.js";

await introduce({
  connectionSpecification: { properties: { file: { type: "string" } }, required: ["file"] },
  supported_destination_sync_modes: script.modes ?? ["append", "overwrite", "append_dedup"],
});
if (command === "write") await write();

function nameOf({ namespace, name, stream = name }) {
  return namespace ? `${namespace}.${stream}` : stream;
}

async function write() {
  const loads = new Map(catalog.streams.map((stream) => [nameOf(stream.stream), { ...stream, records: [] }]));
  const states = [];
  let count = 0;
  for await (const line of createInterface({ input: process.stdin })) {
    const { type, record, state, trace } = JSON.parse(line);
    if (type === "RECORD") {
      const load = loads.get(nameOf(record));
      assert.equal(load.status, "STARTED");
      for (const field of Object.keys(record.data)) assert(field in load.stream.json_schema.properties);
      load.records.push({ ...record, line });
      count++;
    } else if (type === "STATE") {
      assert.equal(state.sourceStats.recordCount, count);
      states.push(line);
      count = 0;
    } else loads.get(nameOf(trace.stream_status.stream_descriptor)).status = trace.stream_status.status;
  }
  const tables = existsSync(config.file) ? JSON.parse(readFileSync(config.file, "utf8")) : {};
  for (const [name, load] of loads) tables[name] = loaded(tables[name] ?? [], load);
  if (script.fault !== "fails after echo") {
    writeFileSync(`${config.file}.new`, JSON.stringify(tables));
    renameSync(`${config.file}.new`, config.file);
  }
  if (script.fault !== "no echo") for (const line of states) await send(line);
  assert(script.fault !== "fails after echo", "the merge was refused");
}

function loaded(earlier, load) {
  const { destination_sync_mode: mode, generation_id: generation, minimum_generation_id: least } = load;
  assert(load.status === "COMPLETE" && Number.isInteger(load.sync_id) && [0, generation].includes(least));
  const kept = earlier.filter((row) => (script.legacy ? mode !== "overwrite" : row.generation >= least));
  const rows = [...kept, ...load.records.map((record) => ({ ...record, generation }))];
  if (mode !== "append_dedup") return rows;
  const [cursor] = load.cursor_field;
  // The order of arrival counts for nothing in a warehouse.
  rows.reverse().sort((a, b) => a.data[cursor] - b.data[cursor] || a.emitted_at - b.emitted_at);
  const latest = new Map(rows.map((row) => [JSON.stringify(load.primary_key.map(([name]) => row.data[name])), row]));
  return [...latest.values()].filter(({ data }) => !data._ab_cdc_deleted_at);
}
