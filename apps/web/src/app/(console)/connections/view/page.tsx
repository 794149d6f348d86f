import type { ReactNode } from "react";
import { ConnectionPage } from "../../../../connections/connection-page.tsx";

export const metadata = { title: "Connection" };

export default function Page(): ReactNode {
  return <ConnectionPage />;
}
