require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Deleting a spam does not make it good mail. Add your clients' other names for the bin.
if environment :is "imap.mailbox" ["Trash", "Deleted Items", "Deleted Messages", "Junk"] {
  stop;
}
if environment :matches "imap.user" "*" {
  pipe :copy "expert-pool-learn" ["ham", "${1}"];
}
