# bash -c THIS setup FOLDER SCRIPT...
# Runs the scripts in this shell, and leaves its variables and limits in FOLDER/before and FOLDER/after.
profmatrix_folder=$1
profmatrix_scripts=("${@:2}")
set --

profmatrix_dump() {
    command -p cat /proc/self/limits >"$profmatrix_folder/$1.limits"
    command -p env -0 >"$profmatrix_folder/$1"
}

# These are functions of a login shell, which a job or a Makefile does not hand down.
profmatrix_load() {
    local file name=$1
    for file in "${@:2}"; do
        if [ -f "$file" ]; then
            unset -f "$name"
            . "$file"
            return 0
        fi
    done
    echo "$name: command not found, and none of its usual start-up files either" >&2
    return 127
}
declare -F module >/dev/null || module() {
    profmatrix_load module "${MODULESHOME:-}/init/bash" /etc/profile.d/{lmod,z00_lmod,modules}.sh &&
        module "$@"
}
declare -F ml >/dev/null || ml() { unset -f ml && module --version >/dev/null 2>&1 && ml "$@"; }
declare -F spack >/dev/null || spack() {
    local program=$(type -P spack)
    profmatrix_load spack {"${SPACK_ROOT:-}","${program%/bin/spack}"}/share/spack/setup-env.sh &&
        spack "$@"
}

# As `set -e`, but not within the files that they source, which are seldom written for that.
trap 'profmatrix_status=$?; [ "${#BASH_SOURCE[@]}" -gt 0 ] || exit $profmatrix_status' ERR
profmatrix_dump before
for profmatrix_script in "${profmatrix_scripts[@]}"; do
    eval "$profmatrix_script"
done
profmatrix_dump after
