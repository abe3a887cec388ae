/** As much of Idiomorph 0.8.0 as the page uses. `idiomorph/` holds that release's files, unchanged. */
declare const Idiomorph: {
  morph(old: Element, fresh: Node[], options: { morphStyle: "innerHTML" | "outerHTML" }): void;
};
