import type { ReactNode } from "react";
import { EditViewPage } from "../../../../views/edit-pages.tsx";

export const metadata = { title: "Edit view" };

export default function Page(): ReactNode {
  return <EditViewPage />;
}
