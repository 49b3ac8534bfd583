# Keep the people who have an address, with its domain.
#
#     streamer run people.csv --table domains --exec 'jq -c -f examples/domain.jq'

if .email == "" then null
else {_line, email, domain: (.email | split("@") | last | ascii_downcase)}
end
