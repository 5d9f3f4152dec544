-- A process of 0.1.0 would misread what later ones store. It calls itself `synedrix`, and reads one of these tables
-- when it starts, for every request and in every step. Of this class of error, it shows the text.
CREATE FUNCTION platform.admit_process() RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = '' AS $$
BEGIN
    IF current_setting('application_name') = 'synedrix' THEN
        RAISE EXCEPTION 'this database has been migrated past Synedrix 0.1.0. Stop this process, and start the new release'
            USING ERRCODE = 'cannot_connect_now';
    END IF;
    RETURN true;
END $$;

ALTER TABLE platform.migrations ENABLE ROW LEVEL SECURITY;
ALTER TABLE platform.api_keys ENABLE ROW LEVEL SECURITY;
ALTER TABLE platform.registry ENABLE ROW LEVEL SECURITY;
CREATE POLICY current_processes ON platform.migrations USING ((SELECT platform.admit_process()));
CREATE POLICY current_processes ON platform.api_keys USING ((SELECT platform.admit_process()));
CREATE POLICY current_processes ON platform.registry USING ((SELECT platform.admit_process()));
