import type { ReactNode } from "react";
import { ConnectionWizard } from "../../../../wizard/wizard.tsx";

export const metadata = { title: "New connection" };

export default function Page(): ReactNode {
  return <ConnectionWizard />;
}
