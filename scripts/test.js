// Installs the packages if need be, then runs vitest, whose set-up installs the servers and builds the product.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { install, ROOT } from "./prepare.js";

await install();
await import(pathToFileURL(join(ROOT, "node_modules/vitest/vitest.mjs")).href);
