// Built on faros-airbyte-cdk. It appends each record to a file, and echoes the last state at the end of its input.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import kit from "faros-airbyte-cdk";

class Journal extends kit.AirbyteDestination {
  async spec() {
    const connectionSpecification = { type: "object", required: ["file"], properties: { file: { type: "string" } } };
    return new kit.AirbyteSpec({ connectionSpecification, supported_destination_sync_modes: ["append"] });
  }
  async check() {
    return new kit.AirbyteConnectionStatusMessage({ status: kit.AirbyteConnectionStatus.SUCCEEDED });
  }
  async *write({ file }, _redacted, _catalog, input) {
    let last;
    for await (const line of createInterface({ input })) {
      const message = kit.parseAirbyteMessage(line);
      if (message.type === "RECORD") appendFileSync(file, `${JSON.stringify(message.record.data)}\n`);
      else if (message.type === "STATE") last = message;
    }
    if (last) yield last;
  }
}

await new kit.AirbyteDestinationRunner(new kit.AirbyteLogger(), new Journal()).mainCommand().parseAsync(process.argv);
