# Writes to `destination` the part of depmod's index in `tree` that covers the modules whose path
# matches `pattern`, those in `names`, and their hard and soft dependencies.

function canonical(name) {
    sub(/.*\//, "", name)
    sub(/\.ko.*/, "", name)
    gsub(/-/, "_", name)
    return name
}

function choose(name,    count, needed, i) {
    if (name in chosen || !(name in needs))
        return
    chosen[name] = 1
    count = split(needs[name], needed)
    for (i = 1; i <= count; i++) {
        choose(canonical(needed[i]))
        choose_aliased(needed[i])
    }
}

function choose_aliased(alias,    count, modules, i) {
    count = split(aliased[alias], modules)
    for (i = 1; i <= count; i++)
        choose(modules[i])
}

function copy_chosen(file, column,    input, output) {
    input = tree "/" file
    output = destination "/" file
    close(input)
    printf "" >output
    while ((getline <input) > 0)
        if (!/^#/ && canonical($column) in chosen)
            print >output
}

BEGIN {
    while ((getline <(tree "/modules.dep")) > 0) {
        needs[canonical($1)] = substr($0, length($1) + 1)
        if ($1 ~ pattern)
            matched[canonical($1)] = 1
    }
    while ((getline <(tree "/modules.softdep")) > 0)
        if (canonical($2) in needs)
            needs[canonical($2)] = needs[canonical($2)] " " $0
    while ((getline <(tree "/modules.alias")) > 0)
        aliased[$2] = aliased[$2] " " canonical($3)
    while ((getline <(tree "/modules.builtin")) > 0)
        builtin[canonical($1)] = 1

    for (name in matched)
        choose(name)
    count = split(names, named)
    for (i = 1; i <= count; i++) {
        name = canonical(named[i])
        if (!(name in needs) && !(name in builtin)) {
            print "this kernel has no module '" named[i] "'" >"/dev/stderr"
            exit 1
        }
        choose(name)
    }

    copy_chosen("modules.dep", 1)
    copy_chosen("modules.softdep", 2)
    copy_chosen("modules.alias", 3)
}
