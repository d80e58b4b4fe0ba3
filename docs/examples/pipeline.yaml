# The commonest function names in four parts of Go's own source.
jobs:
  - name: extract
    items: &parts [crypto, encoding, net, text]
    command: |
      mkdir -p tally
      grep -rhoE --include='*.go' '^func [A-Za-z0-9_]+' "$(go env GOROOT)/src/$MUSTER_ITEM" > tally/$MUSTER_ITEM.names
  - name: count
    items: *parts
    after_each: extract   # each part goes on as soon as its own names are there
    command: sort tally/$MUSTER_ITEM.names | uniq -c > tally/$MUSTER_ITEM.counts
  - name: top
    after: count          # waits for all four
    command: awk '{n[$3] += $1} END {for (f in n) print n[f], f}' tally/*.counts | sort -k1,1nr -k2 | head -5
