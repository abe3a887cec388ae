/** As much of Idiomorph 0.8.0 as the page uses. `idiomorph/` holds that release's files, unchanged. */
declare const Idiomorph: {
  morph(old: Element, fresh: Node[], options: MorphOptions): void;
};

interface MorphOptions {
  morphStyle: "innerHTML" | "outerHTML";
  /** Each leaves the node as it is by returning false. */
  callbacks?: { beforeNodeMorphed(node: Node): boolean; beforeNodeRemoved(node: Node): boolean };
}
