import { Bell, BookOpen, Layers, Settings, Waypoints } from "lucide-react";
import { ROLES } from "../endpoints/roles.ts";

export const SECTIONS = [
  { href: "/", label: "Connections", icon: Waypoints },
  ...Object.values(ROLES).map(({ path, plural, icon }) => ({ href: path, label: plural, icon })),
  { href: "/views", label: "Views", icon: Layers },
  { href: "/alerts", label: "Alerts", icon: Bell },
  { href: "/settings", label: "Settings", icon: Settings },
  { href: "/reference", label: "API reference", icon: BookOpen },
];
