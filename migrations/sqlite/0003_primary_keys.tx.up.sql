-- Only PostgreSQL needs this migration. The file keeps the versions in step.
SELECT 1;
