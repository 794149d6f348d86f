import type { ReactNode } from "react";
import { Doorstep } from "../shell/brand.tsx";
import { LinkButton } from "../ui/button.tsx";

export default function NotFound(): ReactNode {
  return (
    <Doorstep title="There is no such page">
      <p className="text-muted">The address may be mistyped, or from another version of Rowtide.</p>
      <LinkButton href="/" variant="primary">
        Go to your connections
      </LinkButton>
    </Doorstep>
  );
}
