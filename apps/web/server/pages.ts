import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { getMimeType } from "hono/utils/mime";

export interface StaticFile {
  readonly body: Uint8Array<ArrayBuffer>;
  readonly headers: Readonly<Record<string, string>>;
}

const sha256 = (content: string | Uint8Array): string => createHash("sha256").update(content).digest("base64");

/** Next puts each page's data in inline scripts. Naming their hashes lets those run and no others. */
function contentSecurityPolicy(html: string): string {
  const inlineScripts = [...html.matchAll(/<script\b[^>]*>(.*?)<\/script>/gs)].map(([, text]) => text!).filter(Boolean);
  return [
    "default-src 'self'",
    ["script-src 'self'", ...inlineScripts.map((text) => `'sha256-${sha256(text)}'`)].join(" "),
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join("; ");
}

/**
 * Reads Next's export into memory, by URL path. It is small, no request ever touches the disk, and a rebuild cannot
 * pull files from under a running server.
 */
export async function loadExport(root: string): Promise<ReadonlyMap<string, StaticFile>> {
  const files = new Map<string, StaticFile>();
  for (const entry of await readdir(root, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const location = join(entry.parentPath, entry.name);
    const path = `/${relative(root, location)}`;
    const body = await readFile(location);
    const headers = {
      "Content-Type": getMimeType(path) ?? "application/octet-stream",
      // Only these have their content's hash in their name.
      "Cache-Control": path.startsWith("/_next/static/") ? "public, max-age=31536000, immutable" : "no-cache",
      ETag: `"${sha256(body)}"`,
      ...(path.endsWith(".html") && { "Content-Security-Policy": contentSecurityPolicy(body.toString()) }),
    };
    files.set(path, { body, headers });
  }
  return files;
}
