import type { ReactNode } from "react";
import { Doorstep } from "../shell/brand.tsx";
import { LinkButton } from "../ui/button.tsx";

export default function NotFound(): ReactNode {
  return (
    <Doorstep title="There is no such page">
      <LinkButton href="/">Go to your connections</LinkButton>
    </Doorstep>
  );
}
