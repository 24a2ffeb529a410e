"""GenICam cameras, through any GenTL producer. Only `driver` loads without the extra."""
