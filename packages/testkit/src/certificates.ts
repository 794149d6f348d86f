import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Writes `server.key` and `server.crt`, valid for the name `localhost` alone, and gives their authority's PEM. */
export function writeCertificates(folder: string): string {
  const request = (name: string, subject: string, ...extra: string[]): void => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", "-days", "2", "-subj", subject, "-out", `${name}.crt`, ...key, ...extra];
    execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
  };
  request("ca", "/CN=Rowtide test authority");
  const extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"];
  request("server", "/CN=localhost", "-CA", "ca.crt", "-CAkey", "ca.key", ...extensions);
  return readFileSync(join(folder, "ca.crt"), "utf8");
}
