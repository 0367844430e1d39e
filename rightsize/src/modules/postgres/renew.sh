# Makes a used fork's files equal to the template's, and gives them to a new database.
set -e
read template used fork
template=../$template
cd "base/$used"

restore= added=
for file in $(find . -mtime -3650); do
  if [ "$file" = . ]; then
    # Files have come or gone.
    for original in "$template"/*; do
      [ -e "${original##*/}" ] || restore="$restore ${original##*/}"
    done
  elif [ -e "$template/$file" ]; then
    restore="$restore $file"
  else
    added="$added $file"
  fi
done

# ext4 would write a file that `cp` has emptied and filled again to the disk at once.
[ -z "$added$restore" ] || rm -f $added $restore
cd "$template"
[ -z "$restore" ] || cp $restore "../$used"
cd "../$used"
$backdate . $restore
[ ! -e "../$fork" ]
exec mv "../$used" "../$fork"
