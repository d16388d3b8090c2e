import { kept } from "../store";

export type Theme = "system" | "light" | "dark";

export const theme = kept<Theme>("theme", "system");

const show = (theme: Theme) => document.documentElement.setAttribute("data-theme", theme);
show(theme.value);
theme.watch(show);
