// Built on faros-airbyte-cdk. It serves the tickets in a JSON file, and fails at one that says so.
import { readFileSync } from "node:fs";
import kit from "faros-airbyte-cdk";

const logger = new kit.AirbyteSourceLogger();

class Tickets extends kit.AirbyteStreamBase {
  constructor(config) {
    super(logger);
    this.config = config;
  }
  get primaryKey() {
    return "id";
  }
  get cursorField() {
    return "version";
  }
  get stateCheckpointInterval() {
    return 2;
  }
  getJsonSchema() {
    const properties = { id: { type: "integer" }, version: { type: "integer" }, title: { type: ["null", "string"] } };
    return { type: "object", properties };
  }
  async *readRecords(_mode, _cursor, _slice, state) {
    const since = state?.version ?? 0;
    for (const ticket of JSON.parse(readFileSync(this.config.file, "utf8"))) {
      if (ticket.fails) throw new Error(`The tracker refused ${this.config.token}`);
      if (ticket.version > since) yield ticket;
    }
  }
  getUpdatedState(state, { version }) {
    return { version: Math.max(state?.version ?? 0, version) };
  }
}

class Tracker extends kit.AirbyteSourceBase {
  get type() {
    return "tracker";
  }
  async spec() {
    const properties = {
      file: { type: "string", title: "File" },
      token: { type: "string", title: "Token", airbyte_secret: true },
    };
    return new kit.AirbyteSpec({
      connectionSpecification: { type: "object", required: ["file", "token"], properties },
    });
  }
  async checkConnection({ token }) {
    return token.startsWith("good") ? [true] : [false, new Error(`${token} is not a valid token`)];
  }
  streams(config) {
    return [new Tickets(config)];
  }
}

await new kit.AirbyteSourceRunner(logger, new Tracker(logger)).mainCommand().parseAsync(process.argv);
