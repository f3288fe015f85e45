// The page is whole without this script, so the filter stays hidden where scripts are not allowed.
for (const filter of document.querySelectorAll(".filter")) {
  const [text, kind, count] = ["input", "select", "output"].map((name) => filter.querySelector(name));
  const rows = Array.from(filter.parentElement.querySelectorAll("tr[data-kind]"));
  const apply = () => {
    const words = text.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const content = row.textContent.toLowerCase();
      const isOfKind = !kind.value || row.dataset.kind.split(" ").includes(kind.value);
      row.hidden = !isOfKind || !words.every((word) => content.includes(word));
    }
    count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  };
  filter.addEventListener("input", apply);
  // A browser that goes back to the page fills the fields in again.
  addEventListener("pageshow", apply);
  filter.hidden = false;
  apply();
}

const [button, findings] = [document.querySelector("#findings button"), document.querySelectorAll(".finding")];
if (document.querySelector(".finding:not([open])")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const open = button.textContent === "Unfold all";
    findings.forEach((finding) => (finding.open = open));
    button.textContent = open ? "Fold all" : "Unfold all";
  });
}

// A link to a finding unfolds it.
const unfold = () => document.querySelector("details:target")?.setAttribute("open", "");
addEventListener("hashchange", unfold);
unfold();
