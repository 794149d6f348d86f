import { build, install } from "./prepare.js";

await install();
await build();
