import type { ReactNode } from "react";
import { SettingsPage } from "../../../settings/settings-page.tsx";

export const metadata = { title: "Settings" };

export default function Page(): ReactNode {
  return <SettingsPage />;
}
