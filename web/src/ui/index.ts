/** The components that every screen is made of. */

import "./ui.css";

export { Badge, StatusBadge, type Tone } from "./Badge";
export { Button, CopyButton, IconButton } from "./Button";
export { Code, Highlighted } from "./Code";
export { Dialog } from "./Dialog";
export { Empty } from "./Empty";
export { LongText } from "./LongText";
export { lazy } from "./lazy";
export { Markdown, SafeLink } from "./Markdown";
export { Notice, Problem, Ticked } from "./Notice";
export { Paged } from "./Paged";
export { Loading, ProgressBar, Spinner } from "./Progress";
export { Search } from "./Search";
export { Time, useNow } from "./Time";
export { useTitle } from "./title";
export { VirtualList } from "./VirtualList";
